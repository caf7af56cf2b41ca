package page

//rpcgen:service
type Worker interface {
	Work(ctx context.Context, task int) error
}

var impl Worker
