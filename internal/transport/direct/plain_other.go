//go:build !unix

package direct

// TryWrite takes nothing, because these systems' sockets have no write that is sure not to wait.
func (plain) TryWrite([]byte) int { return 0 }
