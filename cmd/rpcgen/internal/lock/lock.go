package lock

import (
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"go/token"
	"io/fs"
	"os"
	"path/filepath"
	"strings"

	"github.com/rpcgen/rpcgen/idl"
	"github.com/rpcgen/rpcgen/internal/schema"
	"github.com/rpcgen/rpcgen/internal/textfile"
)

const (
	suffix       = ".rpc.proto"
	stubSuffix   = ".rpc.go"
	acceptByFlag = "run rpcgen with -breaking"
)

// A File is a lock and its path.
type File struct {
	Name string
	Data []byte

	// Stubs is the code that was generated with the lock, if it is at hand. It shows
	// which structs had a wire.Unknown, where the lock does not say.
	Stubs []byte
}

// Find returns the lock in dir, or nil. It takes a lock under any name, since
// the package may have been renamed.
func Find(dir string) (*File, error) {
	entries, err := os.ReadDir(dir)
	if err != nil {
		return nil, err
	}
	var found *File
	var stubs []byte
	for _, entry := range entries {
		isStub := strings.HasSuffix(entry.Name(), stubSuffix)
		if entry.IsDir() || !isStub && !strings.HasSuffix(entry.Name(), suffix) || strings.HasPrefix(entry.Name(), ".") {
			continue
		}
		f := &File{Name: filepath.Join(dir, entry.Name())}
		if f.Data, err = os.ReadFile(f.Name); err != nil {
			return nil, err
		}
		if isStub {
			stubs = append(stubs, f.Data...)
			continue
		}
		// In another encoding a lock would pass for somebody's own file, and numbers would start afresh.
		if err := textfile.Check(f.Name, f.Data); err != nil {
			return nil, err
		}
		switch {
		case !isLock(f.Data):
		case found != nil:
			return nil, fault(token.Position{Filename: f.Name},
				"%s is a lock too, and a package has one; remove the one that is out of date", filepath.Base(found.Name))
		default:
			found = f
		}
	}
	if found != nil {
		found.Stubs = stubs
	}
	return found, nil
}

// isLock tells a lock, even a damaged one, from a file that somebody wrote.
func isLock(data []byte) bool {
	return bytes.Contains(data, []byte(annotationPrefix)) || bytes.Contains(data, []byte(headline)) || len(bytes.TrimSpace(data)) == 0
}

// Apply gives pkg its field numbers, full names and schemas, keeping those of
// the previous lock if there is one, and returns the new lock. That is nil for a
// package with nothing to generate.
//
// A change that running peers or stored messages would not survive is an error,
// an [idl.Diagnostics], unless breaking is set.
func Apply(pkg *idl.Package, previous *File, breaking bool) (*File, error) {
	if len(pkg.Files) == 0 {
		if previous == nil || breaking {
			return nil, nil
		}
		return nil, compare(previous, nil, review{accept: acceptByFlag})
	}
	name := filepath.Join(pkg.Dir, pkg.Name+suffix)
	if data, err := os.ReadFile(name); err == nil && !isLock(data) {
		return nil, fault(token.Position{Filename: name}, "rpcgen did not write this file, and needs its name for the lock; rename it")
	} else if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return nil, err
	}
	old := newDocument(schema.Identifier(pkg.Name))
	if previous != nil {
		var err error
		if old, err = read(previous); err != nil {
			return nil, err
		}
	}
	next, err := lower(pkg, cmp.Or(pkg.SchemaName, old.pkg))
	if err != nil {
		return nil, err
	}
	next.pos = old.pos
	if err := number(old, next); err != nil {
		return nil, err
	}
	if !breaking {
		r := review{numbering: numbering{old, next}, accept: acceptByFlag}
		if err := r.run(); err != nil {
			return nil, err
		}
	}
	next.publish(pkg)
	text := write(next)
	pkg.Lock = string(text)
	return &File{Name: name, Data: text}, nil
}

// Compare returns the breaking changes from one lock to a later one, as an
// [idl.Diagnostics]. Beyond what stops [Apply], those are the removal of any service,
// method or stored message. Either lock may be nil, for a package without one.
func Compare(earlier, later *File) error {
	if earlier == nil {
		return nil
	}
	return compare(earlier, later, review{accept: "release it as a breaking change", removals: true})
}

func compare(earlier, later *File, r review) error {
	old, err := read(earlier)
	if err != nil {
		return err
	}
	next := newDocument(old.pkg)
	next.pos = old.pos
	if later != nil {
		if next, err = read(later); err != nil {
			return err
		}
	}
	r.numbering = numbering{old, next}
	return r.run()
}

func fault(pos token.Position, format string, args ...any) error {
	return idl.Diagnostics{{Pos: pos, Message: fmt.Sprintf(format, args...)}}
}
