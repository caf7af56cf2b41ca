package page

import "github.com/jackc/pgx/v5/pgxpool"

var store durable.Store
var files disk.FS
var member *durable.Member
var transfers *durable.Func[Transfer, struct{}]
var opened time.Time

func sendLetter(ctx context.Context, key, to, text string) error { return nil }

func payInterest(context.Context, Day) (struct{}, error) { return struct{}{}, nil }

func serveBank(*durable.Member) {}

func transferAndCheckBalances(context.Context, *durable.Member) error { return nil }
