package page

//rpcgen:service
type Counter interface {
	Add(ctx context.Context, request string, amount int) (total int, err error)
}

type bank struct {
	total   int
	applied map[string]bool
}
