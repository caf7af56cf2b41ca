// Package quic carries a node's connections over QUIC, with quic-go.
//
// Programs do not import it. A node uses QUIC by default, and rpc.OverQUIC keeps
// it from falling back to TCP.
package quic
