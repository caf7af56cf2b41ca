package kinds

import "net"

//rpcgen:message
type Network struct {
	Subnet  net.IPNet
	Hosts   []net.IP
	Gateway *net.IP
}
