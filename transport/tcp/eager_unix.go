//go:build unix

package tcp

import (
	"bytes"
	"syscall"
)

// StartWrite implements transport.EagerWriter.
func (c *conn) StartWrite(b []byte) (finish func() error) {
	if !c.socket.tryHold() {
		kept := bytes.Clone(b)
		return func() error {
			_, err := c.Write(kept)
			return err
		}
	}
	if _, err := c.tls.Write(b); err != nil {
		return func() error { return err }
	}
	if c.socket.flushNow() {
		return nil
	}
	return c.socket.flush
}

// tryHold is hold, unless TLS is writing for the reader, which may wait on a full socket.
func (s *socket) tryHold() bool {
	if !s.mu.TryLock() {
		return false
	}
	defer s.mu.Unlock()
	s.held = batches.Get().(*[]byte)
	return true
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
