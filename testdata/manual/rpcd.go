package page

//rpcgen:service
type Worker interface {
	Work(ctx context.Context, task int) error
}

var impl Worker

type Job struct{ Name string }

var app *cluster.App
var queue []Job
var limit int
