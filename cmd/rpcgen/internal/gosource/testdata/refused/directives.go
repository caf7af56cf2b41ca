package refused

type (
	//rpcgen:Service // want did you mean //rpcgen:service?
	//rpcgen:stream // want the directives are service, oneway
	//rpcgen: service // want spelt and spaced just so
	//rpcgne:service // want write //rpcgen:service
	//rpcgen:service fast // want takes no argument
	//rpcgen:name // want takes one name
	//rpcgen:name a.b // want only a package's name may hold dots
	//rpcgen:oneway // want above a method of an interface
	Slips interface {
		//rpcgen:service // want above a package-level interface type
		Method()
		Trailing() //rpcgen:idempotent // want on a line of its own
	}
)

//rpcgen:service // want misplaced

type Detached interface{}

//rpcgen:service // want not an interface
type Struct struct{}

//rpcgen:union // want does not declare an interface
type Number int

//rpcgen:error // want is not an error
var count int

//rpcgen:error // want mark the types that implement it
type Problem interface{ error }

//rpcgen:name Limit // want not in the schema
const limit = 1

func local() {
	//rpcgen:message // want package-level type
	type Local struct{}
}
