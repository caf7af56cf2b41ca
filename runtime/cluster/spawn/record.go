package spawn

import (
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"io"
	"net"
	"os"
	"path/filepath"
	"strings"
	"time"

	"github.com/rpcgen/rpcgen/runtime/cluster/spawn/internal/protocol"
	"github.com/rpcgen/rpcgen/runtime/disk"
	"github.com/rpcgen/rpcgen/runtime/loop"
)

const (
	// folderLock is held while records are made, tested or removed.
	folderLock     = "lock"
	folderLockTime = 10 * time.Second
)

// A record tells this user's later owners of an application where this one listens. It is an
// empty file, named by the application, the machine and a port, and it counts only while its
// owner has it locked.
type record struct {
	folder       disk.FS
	app, machine string // the first two parts of its name
	lock         io.Closer
}

func namePart(text string) string {
	digest := sha256.Sum256([]byte(text))
	return fmt.Sprintf("%x-", digest[:16])
}

// machineID differs between owners that may share a home folder, but not a loopback address.
func machineID() string {
	host, _ := os.Hostname()
	network, _ := os.Readlink("/proc/self/ns/net")
	return host + " " + network
}

func newRecord(ctx context.Context, app protocol.Application, addr string) (*record, error) {
	cache, err := os.UserCacheDir()
	if err != nil {
		return nil, err
	}
	r := &record{app: namePart(app.Proof), machine: namePart(machineID())}
	if r.folder, err = disk.Dir(filepath.Join(cache, "rpcd", "owners")); err != nil {
		return nil, err
	}
	_, port, _ := net.SplitHostPort(addr)
	err = r.inTurn(ctx, func() (err error) {
		r.lock, err = r.folder.LockFile(r.app + r.machine + port)
		return err
	})
	if err != nil {
		return nil, err
	}
	return r, nil
}

// owners returns the addresses in the application's records on this machine, this one's included, and
// whether it has any on another. It removes the records that owners of any application have left behind.
func (r *record) owners(ctx context.Context) (addrs []string, elsewhere bool, err error) {
	err = r.inTurn(ctx, func() error {
		names, err := r.folder.List()
		for _, name := range names {
			lock, err := r.folder.LockFile(name)
			if err == nil {
				_ = lock.Close()
				_ = r.folder.Remove(name)
			}
			if !errors.Is(err, disk.ErrLocked) {
				continue
			}
			if port, here := strings.CutPrefix(name, r.app+r.machine); here {
				addrs = append(addrs, net.JoinHostPort(loopback, port))
			} else if strings.HasPrefix(name, r.app) {
				elsewhere = true
			}
		}
		return err
	})
	return addrs, elsewhere, err
}

func (r *record) remove() {
	_ = r.lock.Close()
	_, _, _ = r.owners(context.Background())
}

func (r *record) inTurn(ctx context.Context, f func() error) error {
	ctx, cancel := context.WithTimeout(ctx, folderLockTime)
	defer cancel()
	for {
		lock, err := r.folder.LockFile(folderLock)
		if err == nil {
			defer lock.Close()
			return f()
		}
		if !errors.Is(err, disk.ErrLocked) || loop.Sleep(ctx, 2*time.Millisecond) != nil {
			return err
		}
	}
}
