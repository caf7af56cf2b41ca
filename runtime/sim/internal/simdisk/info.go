package simdisk

import (
	"io/fs"
	"path"
	"time"
)

// An info is an inode as it was at one moment.
type info struct {
	name     string
	size     int64
	mode     fs.FileMode
	modified time.Time
}

func (n *inode) describe(name string) fs.FileInfo {
	i := info{path.Base(name), int64(len(n.visible)), 0o600, n.modified}
	if n.folder {
		i.mode = fs.ModeDir | 0o700
	}
	return i
}

func (i info) Name() string       { return i.name }
func (i info) Size() int64        { return i.size }
func (i info) Mode() fs.FileMode  { return i.mode }
func (i info) ModTime() time.Time { return i.modified }
func (i info) IsDir() bool        { return i.mode.IsDir() }
func (i info) Sys() any           { return nil }
