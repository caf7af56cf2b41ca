package page

import nats "github.com/nats-io/nats.go"

var orders pubsub.Topic[Item]
