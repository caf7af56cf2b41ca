package page

//rpcgen:service
type Counter interface {
	Add(ctx context.Context, request string, amount int) (total int, err error)
}

//rpcgen:service
type Registers interface {
	Get(ctx context.Context, key string) (string, error)
	Put(ctx context.Context, key, value string) error
}

var addStore func(*sim.World)
var w *sim.World
var migrating bool
var primary *sim.Node

type bank struct {
	total   int
	applied map[string]bool
}
