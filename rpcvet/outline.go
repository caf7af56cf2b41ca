package rpcvet

import (
	"go/token"
	"slices"
)

// outlines is a package's fact: its own outline and those of all that it depends
// on, since a driver hands over the facts of direct imports only.
type outlines struct{ Packages []*outline }

func (*outlines) AFact()         {}
func (*outlines) String() string { return "outlines" }

// An outline is a package reduced to its calls, its channel operations, and the
// flow of the values that decide where a call goes. Functions, types and fields
// have names like "path.Func", "path.Type.Method" and "path.Type.field".
type outline struct {
	Path      string
	Functions []*function
	Promoted  []promotion
	Embedded  []embedding
	// Reported identifies the package's findings, which its importers do not repeat.
	Reported []string
}

// A promotion says that a method comes from an embedded field.
type promotion struct{ Method, Field, FieldType string }

type function struct {
	Name, Label string
	// Parent and Closure name the value that makes a function literal.
	Parent    string
	Closure   valueID
	Generated bool
	// UsesLoops says that its package depends on package loop.
	UsesLoops bool
	// RangeBody marks the body of a range over a function.
	RangeBody bool
	Params    []valueID
	Values    []value
	Steps     []step
	// Blocks are in reverse postorder.
	Blocks  []block
	Results [][]valueID
	Stores  []store
	// Serves lists the service's methods, if this is a generated Register function.
	Serves []string
	// Contexts has what it does with a context in each parameter that can hold one.
	Contexts map[int]contextUse
	Joins    *joins
	// The routes of the contexts in its parameters and its free variables, by index.
	ParamRoutes, CapturedRoutes map[int]*route
	// Of a library's function, only these are kept: the call in it that blocks,
	// the parameters that it calls, and those that it gives to a once.
	Blocker                 string
	CallsParams, OnceParams []int

	takesContext bool
}

type block struct {
	First, End int   // of Steps
	After      []int // the earlier blocks that lead here
	Returns    bool
}

// A valueID is an index of Values. Zero is a value of no interest.
type valueID int

type valueKind uint8

const (
	unionValue    valueKind = iota // any of From
	paramValue                     // parameter Index
	capturedValue                  // free variable Index
	funcValue                      // function Name, which captures From
	methodValue                    // method Name, bound to From[0]
	objectValue                    // a struct made here, or copied from From
	boxedValue                     // From[0] in an interface, where Type is no struct
	fieldValue                     // field Name of From[0]
	variableValue                  // From, and whatever is stored under Name
	resultValue                    // result Index of Step
	channelValue                   // a channel made here, with capacity Index
)

// unknownCapacity is that of a buffered channel whose size is no constant.
const unknownCapacity = -1

// A value stands for itself, what it points to and, in a container, its elements.
type value struct {
	Kind        valueKind
	Name, Type  string
	Index, Step int
	From        []valueID
	// Waits marks a function or method of the runtime that may suspend a fiber.
	Waits bool
	// Lasting marks a channel in a global variable or a field of the receiver.
	Lasting bool
}

// A store puts Value in the field or variable Name.
type store struct {
	Name  string
	Value valueID
	// Object is the struct that has the field, if the same function makes it.
	Object valueID
}

type stepKind uint8

const (
	callStep stepKind = iota
	goStep
	deferStep
	sendStep
	receiveStep
	selectStep
)

type step struct {
	Kind stepKind
	// Target is the function that is called, or the channel.
	Target valueID
	Args   []valueID
	// Subject is the receiver or first argument, as the source would name it.
	Subject string
	Where   string
	Ignored bool
	// Repeats marks a send in a loop.
	Repeats bool
	// Result is the route of the context that the call returns, if it returns one.
	Result *route

	pos token.Pos
}

// generatedPart leaves the stubs of a package of the runtime. The rest is known by its API.
func generatedPart(o *outline) *outline {
	return &outline{Path: o.Path, Functions: slices.DeleteFunc(slices.Clone(o.Functions), func(f *function) bool { return !f.Generated })}
}
