// Package pgserver runs a PostgreSQL server for a test or a benchmark, in a temporary folder
// and on a port of its own. It needs Linux and Debian's package postgresql.
package pgserver

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"syscall"
	"time"

	"github.com/jackc/pgx/v5/pgconn"
)

// A Server ends with this process at the latest. Its methods are for one goroutine at a time.
type Server struct {
	// URL is the superuser's, and already has a query.
	URL string

	programs, folder string
	owner            *syscall.SysProcAttr
	args             []string
	process          *os.Process
	exited           chan struct{}
}

// Start makes an empty database and serves it. A setting is NAME=VALUE.
func Start(ctx context.Context, settings ...string) (*Server, error) {
	installed, _ := filepath.Glob("/usr/lib/postgresql/*/bin/initdb")
	if len(installed) == 0 {
		return nil, errors.New("there is no PostgreSQL under /usr/lib/postgresql; install Debian's package postgresql")
	}
	folder, err := os.MkdirTemp("", "rpcgen-postgres-")
	if err != nil {
		return nil, err
	}
	s := &Server{programs: filepath.Dir(installed[len(installed)-1]), folder: folder}
	if err = s.create(ctx, settings); err == nil {
		err = s.Restart(ctx)
	}
	if err != nil {
		s.Close()
		return nil, err
	}
	return s, nil
}

func (s *Server) create(ctx context.Context, settings []string) (err error) {
	password, passwordFile := rand.Text(), filepath.Join(s.folder, "password")
	if err := os.WriteFile(passwordFile, []byte(password), 0o600); err != nil {
		return err
	}
	if s.owner, err = unprivileged(s.folder, passwordFile); err != nil {
		return err
	}
	initdb := s.command(ctx, "initdb", "-D", "data", "-U", "postgres", "--pwfile", passwordFile, "-A", "scram-sha-256", "-E", "UTF8", "--no-locale", "--no-sync")
	if out, err := initdb.CombinedOutput(); err != nil {
		return fmt.Errorf("initdb: %w\n%s", err, out)
	}

	free, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		return err
	}
	s.URL = fmt.Sprintf("postgres://postgres:%s@%v/postgres?sslmode=disable", password, free.Addr())
	s.args = []string{"-D", "data", "-h", "127.0.0.1", "-p", fmt.Sprint(free.Addr().(*net.TCPAddr).Port), "-k", ""}
	for _, setting := range settings {
		s.args = append(s.args, "-c", setting)
	}
	return free.Close()
}

func (s *Server) command(ctx context.Context, program string, args ...string) *exec.Cmd {
	cmd := exec.CommandContext(ctx, filepath.Join(s.programs, program), args...)
	cmd.Dir, cmd.SysProcAttr = s.folder, s.owner
	return cmd
}

// Restart starts a server that was killed, on the same port, and waits until it answers.
func (s *Server) Restart(ctx context.Context) error {
	log, err := os.Create(filepath.Join(s.folder, "log"))
	if err != nil {
		return err
	}
	defer log.Close()
	cmd := s.command(context.Background(), "postgres", s.args...)
	cmd.Stderr = log
	started, exited := make(chan error), make(chan struct{})
	go func() {
		// Linux signals the server when the thread that started it ends.
		runtime.LockOSThread()
		defer runtime.UnlockOSThread()
		started <- cmd.Start()
		_ = cmd.Wait()
		close(exited)
	}()
	if err := <-started; err != nil {
		return err
	}
	s.process, s.exited = cmd.Process, exited
	for {
		conn, err := pgconn.Connect(ctx, s.URL)
		if err == nil {
			return conn.Close(ctx)
		}
		select {
		case <-time.After(20 * time.Millisecond):
			continue
		case <-exited:
		case <-ctx.Done():
		}
		said, _ := os.ReadFile(log.Name())
		return fmt.Errorf("PostgreSQL did not start: %w\n%s", err, said)
	}
}

// Kill ends all the server's processes at once. They write nothing more, so it restarts by crash recovery.
func (s *Server) Kill() {
	if s.process != nil {
		_ = s.process.Signal(syscall.SIGQUIT)
		<-s.exited
	}
}

// Close kills the server and removes its folder.
func (s *Server) Close() {
	s.Kill()
	_ = os.RemoveAll(s.folder)
}
