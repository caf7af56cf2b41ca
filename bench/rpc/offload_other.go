//go:build !linux

package main

import "net"

func withOffload(udp *net.UDPConn) net.PacketConn { return udp }
