package page

//rpcgen:service
type Agent interface {
	Status(ctx context.Context) (string, error)
}

var impl Agent
