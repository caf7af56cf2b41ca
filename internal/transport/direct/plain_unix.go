//go:build unix && (!linux || race || 386 || s390x || go1.28)

package direct

import "syscall"

func (p plain) TryWrite(b []byte) (n int) {
	raw, _ := p.SyscallConn() // it fails only for a nil connection
	_ = raw.Write(func(fd uintptr) bool {
		n, _ = syscall.Write(int(fd), b)
		return true
	})
	return max(n, 0)
}
