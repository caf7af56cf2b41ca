// Package dirsync makes the names in a directory survive a crash.
package dirsync

import (
	"errors"
	"os"
	"runtime"
)

// Sync returns once the changes of names in the directory at path are durable.
func Sync(path string) error {
	// Windows cannot sync a directory; its file systems journal names.
	if runtime.GOOS == "windows" {
		return nil
	}
	f, err := os.Open(path)
	if err != nil {
		return err
	}
	return errors.Join(f.Sync(), f.Close())
}
