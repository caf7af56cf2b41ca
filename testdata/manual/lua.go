package page

type Job struct{ Name string }

var app *cluster.App
var queue []Job
var limit int
