package page

import nats "github.com/nats-io/nats.go"

var orders pubsub.Topic[Item]
var bill func(Order)
var semantics pubsub.Semantics
var client *pubsub.Client
var subscription *pubsub.Subscription[Order]
var ship func(Item) error
