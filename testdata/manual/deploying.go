package page

var key *rpc.Key
