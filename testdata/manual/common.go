package page

var ctx context.Context
var err error
var t *testing.T
var node *rpc.Node
var peer *rpc.Peer
var group *rpc.Group
var key string
var impl Store
var store *StoreClient

//rpcgen:service
type Store interface {
	//rpcgen:idempotent
	Get(ctx context.Context, key string) (Item, error)
	Put(ctx context.Context, key string, item Item) error
	//rpcgen:oneway
	Touch(ctx context.Context, key string) error
	Watch(ctx context.Context, prefix string) iter.Seq2[Event, error]
	Upload(ctx context.Context, chunks iter.Seq2[Chunk, error]) (size int64, err error)
}

type Item struct {
	Value   string
	Version int64
}

type Event struct{ Key string }

type Chunk struct{ Data []byte }
