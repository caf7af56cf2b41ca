package refused

//rpcgen:service // want in a test file
type Fake interface{}
