// Package tcp carries a node's connections over TLS on TCP.
//
// Programs do not import it. A node falls back to TCP where UDP is blocked, and
// rpc.OverTCP makes it use nothing else.
package tcp
