// Package simulated runs other people's code in the simulator, unchanged and under
// every fault: hashicorp/raft, etcd's raft.Node, grpc-go and net/http. It also
// plants bugs in ordinary goroutine code, for the simulator to find.
//
// The tests skip themselves under plain "go test". Run them in this module with
//
//	go tool rpcgen test ./simulated
//	go tool rpcgen test ./simulated -run Repeat -seeds=1000 -timeout=0
package simulated
