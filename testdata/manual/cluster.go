package page

//rpcgen:service
type Cache interface {
	Get(ctx context.Context, key string) (Item, error)
	//rpcgen:oneway
	Drop(ctx context.Context, key string) error
}

//rpcgen:service
type Listener interface {
	Notify(ctx context.Context, news string) error
}

var impl Cache
var app *cluster.App
var hub Hub
var listener cluster.Ref[Listener]
var news string
var reassign func(rpc.Member)

//rpcgen:service
type Agent interface {
	Status(ctx context.Context) (string, error)
}

var reporter Agent
var handOver func(context.Context, string, *rpc.Peer)
