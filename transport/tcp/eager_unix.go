//go:build unix

package tcp

import "syscall"

// StartWrite implements transport.EagerWriter.
func (c *conn) StartWrite(b []byte) (finish func() error) {
	c.socket.hold()
	if _, err := c.tls.Write(b); err != nil {
		return func() error { return err }
	}
	if c.socket.flushNow() {
		return nil
	}
	return c.socket.flush
}

// flushNow writes what the kernel takes at once, and reports whether that was all.
func (s *socket) flushNow() bool {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.attempt == nil {
		s.attempt = func(fd uintptr) bool {
			// An error comes again to flush.
			if n, _ := syscall.Write(int(fd), *s.held); n > 0 {
				*s.held = (*s.held)[:copy(*s.held, (*s.held)[n:])]
			}
			return true
		}
	}
	if s.raw.Write(s.attempt) != nil || len(*s.held) > 0 {
		return false
	}
	s.release()
	return true
}
