package page

var bill func(Order)
var semantics pubsub.Semantics
