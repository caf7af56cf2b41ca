package page

type Job struct{}

var resolver interface {
	Lookup(name string, done func(string, error))
}
var name, path string
var data []byte
var keys []string
var refresh func(context.Context, string) error
var jobs *loop.Chan[Job]
var results *loop.Chan[int]
var result int
var reply *rpc.Future[Item]
var ticker *time.Ticker
var idle bool
var store, near, far *StoreFuture
