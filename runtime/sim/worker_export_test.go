package sim

// InWorker reports whether this process is a worker.
func InWorker() bool { return parent != nil }
