package keys

import (
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"syscall"

	"github.com/rpcgen/rpcgen/internal/dirsync"
)

// Create writes the key to a new file that only its owner can read. It never
// replaces a file, and leaves none behind when it fails.
func (k *Key) Create(path string) error {
	if k.isEmpty() {
		return errEmpty
	}
	text := k.latest().encode()
	file, err := os.OpenFile(path, os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o600)
	if errors.Is(err, fs.ErrExist) {
		return fmt.Errorf("%s: %w, and a key never replaces a file: choose another name", path, fs.ErrExist)
	}
	if err != nil {
		return fmt.Errorf("create key: %w", err)
	}
	if err := writeAndClose(file, text); err != nil {
		return fmt.Errorf("create key: %w", errors.Join(err, os.Remove(path)))
	}
	return nil
}

// writeAndClose returns once the text and the file's name would survive a crash.
func writeAndClose(file *os.File, text []byte) error {
	_, err := file.Write(text)
	return errors.Join(err, file.Sync(), file.Close(), syncFolderOf(file.Name()))
}

func syncFolderOf(path string) error {
	dir, _ := filepath.Split(path) // Dir would resolve ".." without regard to links
	err := dirsync.Sync(dir + ".")
	// Some file systems and folders that cannot be listed allow no sync at all.
	if errors.Is(err, errors.ErrUnsupported) || errors.Is(err, syscall.EINVAL) || errors.Is(err, fs.ErrPermission) {
		return nil
	}
	return err
}

// Load reads a key file. White space and text around its blocks do not matter.
// No error quotes a secret.
func Load(path string) (*Key, error) {
	if strings.Contains(path, "-----BEGIN") {
		return nil, errors.New("load key: this is the text of a key, not the name of its file: put it in a file that only its owner can read")
	}
	text, err := read(path)
	if errors.Is(err, fs.ErrNotExist) {
		return nil, fmt.Errorf("load key: %w (copy the cluster's key here, or start a new cluster with `go tool rpcgen keygen`)", err)
	}
	if err != nil {
		return nil, fmt.Errorf("load key: %w", err)
	}
	key, err := decode(text)
	if err != nil {
		return nil, fmt.Errorf("load key %s: %w", path, err)
	}
	if key.path, err = pathToFollow(path); err != nil {
		return nil, fmt.Errorf("load key: %w", err)
	}
	return key, nil
}

// pathToFollow returns "" for a pipe, which can be read only once. It leaves links
// as they are, because replacing a link is one way to replace a file.
func pathToFollow(path string) (string, error) {
	if info, err := os.Stat(path); err == nil && info.Mode().IsRegular() {
		return filepath.Abs(path)
	}
	return "", nil
}

// latest returns what k's file holds now, or k if it has none that can be read.
// A program may keep a key for longer than the cluster does.
func (k *Key) latest() *Key {
	if k.isEmpty() || k.path == "" {
		return k
	}
	if now, err := Load(k.path); err == nil {
		return now
	}
	return k
}

func read(path string) (string, error) {
	file, err := os.Open(path)
	if err != nil {
		return "", err
	}
	defer file.Close()
	text, err := io.ReadAll(io.LimitReader(file, maxFileSize+1))
	return string(text), err
}

// Revoke appends a revocation of name to the key files that lack one. It changes
// none of them unless all are sound.
func Revoke(name string, paths ...string) error {
	if err := checkName(name); err != nil {
		return err
	}
	addition := appendRevocation([]byte("\n"), name)
	var lacking []string
	for _, path := range paths {
		key, err := Load(path)
		if err != nil {
			return err
		}
		if key.revoked[name] {
			continue
		}
		if info, err := os.Stat(path); err == nil && info.Size()+int64(len(addition)) > maxFileSize {
			return fmt.Errorf("%s is full of revocations: rotate the cluster key, and leave them behind", path)
		}
		lacking = append(lacking, path)
	}
	var failed error
	for _, path := range lacking {
		file, err := os.OpenFile(path, os.O_WRONLY|os.O_APPEND, 0)
		if err == nil {
			err = writeAndClose(file, addition)
		}
		failed = errors.Join(failed, err)
	}
	return failed
}

// Parse reads the text of a key file. No error quotes a secret.
func Parse(text []byte) (*Key, error) {
	key, err := decode(string(text))
	if err != nil {
		return nil, fmt.Errorf("parse key: %w", err)
	}
	return key, nil
}

// Reveal returns what [Key.Create] would write.
func (k *Key) Reveal() ([]byte, error) {
	if k.isEmpty() {
		return nil, errEmpty
	}
	return k.latest().encode(), nil
}
