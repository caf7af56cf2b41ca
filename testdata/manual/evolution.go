package page

// The page's Order travels here, so that the generator judges it.
//
//rpcgen:message
type Orders struct{ All []Order }
