package frame

import (
	"cmp"
	"errors"
	"math"
	"slices"
)

// PartSize is the largest message that travels in one frame. A longer one is cut into parts.
const PartSize = 32 << 10

// The features of a Greeting. There is a bit for each extension of the protocol.
const (
	FeatureHeader    = 1 << iota // the sender takes Header frames
	FeatureCallbacks             // it takes calls after Last
	FeatureProbe                 // it answers Probe frames
	FeatureDetour                // its lanes can move to roads
	FeatureCompress              // it takes compressed messages
	FeatureUnlisted              // it is not to be among the receiver's callers
)

// A Greeting is the payload of a Hello frame: what a side says of itself.
type Greeting struct {
	Features, Required      uint64
	Incarnation             uint64
	Session                 string // the dialer's name for the peer that it dialled
	Epoch                   uint64 // grows with each connection of a session
	MaxMessage, MaxMetadata int
	Addr                    string // where the sender listens, if it does and tells
	Budget                  int    // the receiver's, or zero if the sender gives none
	Routes                  []ServiceRoute
}

const (
	greetingFeatures = iota + 1
	greetingRequired
	greetingIncarnation
	greetingSession
	greetingEpoch
	greetingMaxMessage
	greetingMaxMetadata
	greetingRoute
	greetingAddr
	greetingBudget
)

// maxAddr has room for the longest host name and a port.
const maxAddr = 300

// maxRoutes bounds the memory for a greeting, in which a route can take as little as two bytes.
const maxRoutes = 1 << 17

var errTooManyRoutes = errors.New("the peer has declared too many services")

// Encode returns the payload.
func (g *Greeting) Encode() []byte {
	b := AppendNumber(nil, greetingFeatures, g.Features)
	b = AppendNumber(b, greetingRequired, g.Required)
	b = AppendNumber(b, greetingIncarnation, g.Incarnation)
	if g.Session != "" {
		b = AppendBytes(b, greetingSession, g.Session)
	}
	b = AppendNumber(b, greetingEpoch, g.Epoch)
	b = AppendNumber(b, greetingMaxMessage, uint64(g.MaxMessage))
	b = AppendNumber(b, greetingMaxMetadata, uint64(g.MaxMetadata))
	if g.Addr != "" {
		b = AppendBytes(b, greetingAddr, g.Addr)
	}
	b = AppendNumber(b, greetingBudget, uint64(g.Budget))
	for _, r := range g.Routes {
		b = AppendBytes(b, greetingRoute, r.Encode())
	}
	return b
}

// ReadGreeting reads the payload of a Hello frame. With an error, it returns what it could read.
func ReadGreeting(payload []byte) (g Greeting, _ error) {
	var badRoute error
	err := Fields(payload, func(f Field) {
		switch size := int(min(f.Value, math.MaxInt)); f.Number {
		case greetingFeatures:
			g.Features = f.Value
		case greetingRequired:
			g.Required = f.Value
		case greetingIncarnation:
			g.Incarnation = f.Value
		case greetingSession:
			g.Session = string(f.Bytes)
		case greetingEpoch:
			g.Epoch = f.Value
		case greetingMaxMessage:
			g.MaxMessage = size
		case greetingMaxMetadata:
			g.MaxMetadata = size
		case greetingAddr:
			g.Addr = string(f.Bytes[:min(len(f.Bytes), maxAddr)])
		case greetingBudget:
			g.Budget = size
		case greetingRoute:
			if len(g.Routes) == maxRoutes {
				badRoute = errTooManyRoutes
				return
			}
			r, err := ReadRoute(f.Bytes)
			g.Routes, badRoute = append(g.Routes, r), cmp.Or(badRoute, err)
		}
	})
	return g, cmp.Or(err, badRoute)
}

// A ServiceRoute is the payload of a Route frame. A queue stands for the loop that serves the service.
type ServiceRoute struct {
	Service string
	Queue   uint64
}

const routeService, routeQueue = 1, 2

// Encode returns the payload.
func (r ServiceRoute) Encode() []byte {
	return AppendNumber(AppendBytes(nil, routeService, r.Service), routeQueue, r.Queue)
}

// ReadRoute reads the payload of a Route frame.
func ReadRoute(payload []byte) (r ServiceRoute, err error) {
	err = Fields(payload, func(f Field) {
		switch f.Number {
		case routeService:
			r.Service = string(f.Bytes)
		case routeQueue:
			r.Queue = f.Value
		}
	})
	return r, err
}

// A Declaration is the payload of a Declare frame.
type Declaration struct {
	Service, Method string
	Schema          []byte
}

const declareService, declareMethod, declareSchema = 1, 2, 3

// Encode returns the payload.
func (d Declaration) Encode() []byte {
	return AppendBytes(AppendBytes(AppendBytes(nil, declareService, d.Service), declareMethod, d.Method), declareSchema, d.Schema)
}

// ReadDeclaration reads the payload of a Declare frame.
func ReadDeclaration(payload []byte) (d Declaration, err error) {
	err = Fields(payload, func(f Field) {
		switch f.Number {
		case declareService:
			d.Service = string(f.Bytes)
		case declareMethod:
			d.Method = string(f.Bytes)
		case declareSchema:
			d.Schema = slices.Clone(f.Bytes)
		}
	})
	return d, err
}
