// Package protocol holds the calls between actor systems, and the stored form of an actor.
//
//rpcgen:name rpcgen.actor
package protocol

import (
	"context"
	"errors"

	"github.com/rpcgen/rpcgen/runtime/rpc"
)

//go:generate go tool rpcgen .

var (
	// ErrOtherRun answers a call that was meant for another incarnation.
	//
	//rpcgen:error
	ErrOtherRun = errors.New("another node, or another run of it, has that address now")
	// ErrForgotten answers a call of a session that has ended.
	//
	//rpcgen:error
	ErrForgotten = errors.New("it has given up on this node")
	// ErrDraining ends a session because its server shuts down.
	//
	//rpcgen:error
	ErrDraining = errors.New("it is shutting down")
)

// An ID is an actor.ID.
type ID struct {
	Home   rpc.Member
	Serial uint64
}

// A Key is an ID without the address.
type Key struct{ Node, Serial uint64 }

// A Place is where an actor is. Of two, the one with the higher stamp is newer.
type Place struct {
	Node  rpc.Member
	Stamp uint64
}

// A Reason is the text of an error, and of those that it wraps. It is empty for nil.
type Reason []string

// A Tie is a way in which one actor watches another.
type Tie uint8

// The ties.
const (
	Monitor Tie = iota // the watcher gets a Down
	Link               // the watcher stops if the other fails
	Parent             // the watcher stops if the other ends
)

// A Verb is what a Signal asks for.
type Verb uint8

// The verbs.
const (
	Watch   Verb = iota // From watches the receiver
	Unwatch             // From does so no longer
	Bind                // the receiver is to watch From
	Unbind              // the receiver is to do so no longer
	Exit                // From has ended
	Stop                // the receiver is to end
)

// A Signal acts on an actor without passing through its mailbox.
type Signal struct {
	Verb Verb
	Tie  Tie
	From ID
	// At is where From is, if it has moved.
	At     Place
	Reason Reason
}

// A Down is the record in a mailbox that tells of a monitored actor's end.
//
//rpcgen:message
type Down struct {
	Actor  ID
	Reason Reason
}

// A Parcel is what one batch has for one actor.
type Parcel struct {
	Node, Serial uint64
	// Type is a hash of the name of the messages' type.
	Type    uint64
	Signals []Signal
	// Mail is a series of records.
	Mail []byte
}

// A Status says why a parcel was not taken whole.
type Status uint8

// The statuses.
const (
	Taken  Status = iota // all was taken, though some may be rejected
	Full                 // the signals and some records were taken, and a Room notice follows
	Frozen               // nothing was taken, and a notice follows
	Moved                // nothing was taken
	Gone                 // the signals were answered, and there is no such actor
)

// A Receipt is about a parcel that did not simply go into its mailbox.
type Receipt struct {
	Parcel   int
	Status   Status
	Records  int
	Rejected []Rejection
	Place    Place
}

// A Rejection is about Count records in a row that were taken and dropped.
type Rejection struct {
	First, Count int
	Reason       Reason
}

// News is the kind of a Notice.
type News uint8

// The kinds of notice.
const (
	Room    News = iota // the actor may take more
	Arrived             // the actor is at Place
	Ended               // the actor, which had moved, has ended
	Severed             // news of watched actors could not be delivered
)

// A Notice goes from a node to those that send to it.
type Notice struct {
	News   News
	Actor  Key
	Place  Place
	Reason Reason
}

// Post carries messages. A node parameter is the incarnation that a call is meant for.
//
//rpcgen:service
type Post interface {
	// Open starts a session, and ends the caller's last one.
	Open(ctx context.Context, node uint64) (session uint64, err error)
	// Deliver takes a session's batches one at a time. It answers a repeated number as it did before.
	Deliver(ctx context.Context, node, session, number uint64, parcels []Parcel) ([]Receipt, error)
	// Poll returns the session's notices after the first seen, and can wait for there to be one.
	Poll(ctx context.Context, node, session, seen uint64, wait bool) ([]Notice, error)
	// Locate says what the callee knows of a node's address, and of where actors have gone.
	Locate(ctx context.Context, node uint64, actors []Key) (addr string, found []Notice, err error)
	// Lookup returns the zero ID for a name that is free.
	Lookup(ctx context.Context, name string) (id ID, typeName string, at Place, err error)
}

// A Watched is an actor that a saved one watches.
type Watched struct {
	Actor ID
	Tie   Tie
}

// An Image is an actor at rest. Users store it, so a field never changes its meaning.
//
//rpcgen:message
type Image struct {
	Actor ID
	// At is where the image was made.
	At        Place
	Behaviour string
	Type      string
	State     []byte
	// Mail is a series of records.
	Mail     []byte
	Name     string
	Capacity int
	Refuse   bool
	Watching []Watched
}

// Host starts and moves actors. A refusal is an answer, where an error leaves doubt.
//
//rpcgen:service
type Host interface {
	// Spawn starts a new actor from an image that has no ID.
	Spawn(ctx context.Context, image Image) (id ID, refusal Reason, err error)
	// Offer keeps an image for a while, and says where it would run.
	Offer(ctx context.Context, ticket uint64, image Image) (at Place, refusal Reason, err error)
	// Commit starts what was offered. It answers a repeated call as it did before.
	Commit(ctx context.Context, node, ticket uint64) (refusal Reason, err error)
	// Release forgets a ticket.
	Release(ctx context.Context, ticket uint64) error
	// Move moves one of the callee's actors, or says where else to ask.
	Move(ctx context.Context, node uint64, actor Key, addr string) (at Place, done bool, refusal Reason, err error)
	// Claim says that a saved actor is being restored at a place. The callee lets go
	// of it, or says where it has seen it go, or that it is running.
	Claim(ctx context.Context, node uint64, actor Key, at Place) (last Place, running bool, err error)
	// Restored says that a saved actor runs again at a place.
	Restored(ctx context.Context, node uint64, actor Key, at Place) error
}

// A Presence is what a node has of an actor.
type Presence uint8

// The presences.
const (
	Absent    Presence = iota // it has failed here, or left, or is unknown
	Returned                  // it has ended here without an error
	Held                      // it is here, and a Claim may free it
	Running                   // it is here, and not saved
	Restoring                 // the node is about to restore it, and may yet give up
)

// A Sighting is what a node knows of an actor.
type Sighting struct {
	Presence Presence
	// Place is zero unless the node knows that the actor has moved.
	Place Place
}

// Census answers every connected node, so it changes nothing and tells little.
//
//rpcgen:service
type Census interface {
	// Find returns a sighting for each actor.
	Find(ctx context.Context, node uint64, actors []Key) ([]Sighting, error)
}
