// Package promises is a mixed workload that records what becomes of every call,
// and the check of those records against what the runtime promises. Its test runs
// it in the simulator, and bench/soak on real processes.
package promises
