package lsm

import (
	"errors"
	"fmt"
	"io"
	"io/fs"
	"regexp"
	"slices"
	"strconv"

	"github.com/rpcgen/rpcgen/runtime/disk"
	"github.com/rpcgen/rpcgen/runtime/rpc"
)

const (
	lockName     = "store.lock"
	manifestName = "store.manifest"
	logSuffix    = "log"
	tableSuffix  = "table"
)

var numbered = regexp.MustCompile(`^store-(\d{6,18})\.(log|table)$`)

// A folder names the store's files, and keeps the manifest that says which of them count.
// The manifest's first entry has the log's name and the version of the last commit before it.
// Each other has a table's name, and its size as the version.
type folder struct {
	files   disk.FS
	lock    io.Closer
	last    uint64   // the highest number in a name
	retired []string // the files that the next manifest will not have
}

// load takes the lock, returns the manifest, and removes the files that are not in it. A new store has none.
func (f *folder) load() (manifest []entry, err error) {
	if f.lock, err = f.files.LockFile(lockName); errors.Is(err, disk.ErrLocked) {
		return nil, fmt.Errorf("another store has this folder open: %w", err)
	} else if err != nil {
		return nil, err
	}
	// A process that was killed may have renamed the manifest without making that durable.
	if err := f.files.MkdirAll("."); err != nil {
		return nil, err
	}
	if manifest, err = f.readManifest(); err != nil {
		return nil, err
	}
	names, err := f.files.List()
	if err != nil {
		return nil, err
	}
	for _, e := range manifest {
		if !slices.Contains(names, string(e.key)) {
			return nil, missing(string(e.key))
		}
	}
	for _, name := range names {
		match := numbered.FindStringSubmatch(name)
		if match == nil {
			continue
		}
		if manifest == nil {
			if info, err := f.files.Stat(name); err != nil || info.Size() > 0 {
				return nil, errors.Join(missing(manifestName), err)
			}
		}
		number, _ := strconv.ParseUint(match[1], 10, 64) // 18 digits fit
		f.last = max(f.last, number)
		if !slices.ContainsFunc(manifest, func(e entry) bool { return string(e.key) == name }) {
			f.retire(name)
		}
	}
	f.sweep()
	return manifest, nil
}

func missing(name string) error {
	return rpc.Errorf(rpc.DataLoss, "the store's file %s is missing", name)
}

func (f *folder) readManifest() ([]entry, error) {
	data, err := disk.ReadFile(f.files, manifestName)
	if errors.Is(err, fs.ErrNotExist) {
		return nil, nil
	} else if err != nil {
		return nil, err
	}
	at := place{manifestName, 0}
	if data, err = at.open(data); err != nil {
		return nil, err
	}
	return at.entries(data)
}

// save replaces the manifest. After an error, either one may be in force.
func (f *folder) save(log string, version uint64, tables []*table) error {
	frame := (&entry{key: []byte(log), version: version}).appendTo(newFrame())
	for _, t := range tables {
		frame = (&entry{key: []byte(t.name), version: t.size}).appendTo(frame)
	}
	if err := disk.WriteFile(f.files, manifestName, place{manifestName, 0}.seal(frame)); err != nil {
		return err
	}
	f.sweep()
	return nil
}

func (f *folder) newName(suffix string) string {
	f.last++
	return fmt.Sprintf("store-%06d.%s", f.last, suffix)
}

func (f *folder) retire(name string) { f.retired = append(f.retired, name) }

// sweep removes the retired files. One that will not go, as on Windows while a list reads it, waits for the next sweep.
func (f *folder) sweep() {
	f.retired = slices.DeleteFunc(f.retired, func(name string) bool {
		err := f.files.Remove(name)
		return err == nil || errors.Is(err, fs.ErrNotExist)
	})
}
