package spawn

import (
	"crypto/rand"
	"crypto/sha256"
	"fmt"
	"io"
	"net"
	"os"
	"regexp"
	"runtime"
	"slices"
	"strings"

	"github.com/rpcgen/rpcgen/runtime/cluster/spawn/internal/protocol"
)

// A record tells an application's later owners on this machine at which loopback port an owner listens.
// It is the name of a Unix socket that nobody connects to. Every user can see it, so it has a digest
// that takes the key to make or to recognize, and a random part so that nobody can take it first.
var recordPattern = regexp.MustCompile(`rpcd-(\d+)-(\w+)-\w+`)

func recordName(app protocol.Application, port, random string) string {
	digest := sha256.Sum256(fmt.Appendln(nil, app.Proof, port, random))
	return fmt.Sprintf("rpcd-%s-%s-%x", port, random, digest[:12])
}

// A board is where records are: the prefix of their sockets' paths.
type board string

// abstract is Linux's namespace for sockets without files. It is shared by
// exactly those who share a loopback address, and a name ends with its process.
const abstract board = "@"

func localBoard() board {
	switch runtime.GOOS {
	case "linux":
		return abstract
	case "windows":
		return board(os.TempDir() + `\`)
	}
	return "/tmp/" // unlike $TMPDIR, it is the same for all users
}

func (b board) record(app protocol.Application, addr string) (io.Closer, error) {
	_, port, _ := net.SplitHostPort(addr)
	return net.Listen("unix", string(b)+recordName(app, port, rand.Text()[:8]))
}

// owners returns the addresses in an application's records.
func (b board) owners(app protocol.Application) (addrs []string, _ error) {
	names, err := b.list()
	for _, parts := range recordPattern.FindAllStringSubmatch(names, -1) {
		name, port, random := parts[0], parts[1], parts[2]
		if addr := net.JoinHostPort(loopback, port); name == recordName(app, port, random) && !b.abandoned(name, addr) {
			addrs = append(addrs, addr)
		}
	}
	slices.Sort(addrs)
	return slices.Compact(addrs), err
}

func (b board) list() (string, error) {
	if b == abstract {
		table, err := os.ReadFile("/proc/self/net/unix")
		return string(table), err
	}
	folder, err := os.Open(string(b))
	if err != nil {
		return "", err
	}
	defer folder.Close()
	names, err := folder.Readdirnames(0)
	return strings.Join(names, "\n"), err
}

// abandoned reports whether a record is a file that a killed owner left behind, and tries to remove it.
func (b board) abandoned(name, addr string) bool {
	if b == abstract {
		return false
	}
	free, err := net.Listen("tcp", addr)
	if err == nil {
		_ = free.Close()
		_ = os.Remove(string(b) + name)
	}
	return err == nil
}
