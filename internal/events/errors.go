package events

import "errors"

// The errors that package pubsub exports and documents.
var (
	ErrNotJoined = errors.New("the component has not joined")
	ErrLeft      = errors.New("the component has left, after its idle time")
	ErrReplaced  = errors.New("another client has taken over the component's name")
	ErrClosed    = errors.New("the subscription or its client is closed")
)
