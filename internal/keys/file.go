package keys

import (
	"bytes"
	"crypto/sha256"
	"encoding/base64"
	"encoding/pem"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"regexp"
	"slices"
	"strings"
)

// A key file holds one PEM block. Its bytes are a version, that version's
// content, and the first bytes of the SHA-256 of both. Version 1 is the seed.
const (
	blockType    = "RPCGEN CLUSTER KEY"
	fileVersion  = 1
	checksumSize = 6
	maxFileSize  = 64 << 10
)

// Create writes the key to a new file that only its owner can read. It never
// replaces a file, and leaves none behind when it fails.
func (k *Key) Create(path string) error {
	file, err := os.OpenFile(path, os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o600)
	if errors.Is(err, fs.ErrExist) {
		return fmt.Errorf("%s: %w, and a key never replaces a file: choose another name", path, fs.ErrExist)
	}
	if err != nil {
		return fmt.Errorf("create cluster key: %w", err)
	}
	_, err = file.Write(k.encode())
	if err := errors.Join(err, file.Sync(), file.Close()); err != nil {
		return fmt.Errorf("create cluster key: %w", errors.Join(err, os.Remove(path)))
	}
	return nil
}

// Load reads a file that Create wrote. White space and text around the key do
// not matter. No error quotes the file's content.
func Load(path string) (*Key, error) {
	file, err := os.Open(path)
	if errors.Is(err, fs.ErrNotExist) {
		return nil, fmt.Errorf("load cluster key: %w (copy the cluster's key here, or start a new cluster with `go tool rpcgen keygen`)", err)
	}
	if err != nil {
		return nil, fmt.Errorf("load cluster key: %w", err)
	}
	defer file.Close()
	text, err := io.ReadAll(io.LimitReader(file, maxFileSize+1))
	if err != nil {
		return nil, fmt.Errorf("load cluster key: %w", err)
	}
	key, err := decode(string(text))
	if err != nil {
		return nil, fmt.Errorf("load cluster key %s: %w", path, err)
	}
	return key, nil
}

func (k *Key) encode() []byte {
	seed := k.seed()
	content := append([]byte{fileVersion}, seed[:]...)
	return pem.EncodeToMemory(&pem.Block{Type: blockType, Bytes: slices.Concat(content, checksum(content))})
}

var (
	blockStart = regexp.MustCompile(`-----BEGIN ([A-Z0-9 ]{1,40})-----`)
	errDamaged = errors.New("the key is damaged: copy the file again from another node")
)

// decode does without pem.Decode, which refuses the indented and reflowed text
// that comes out of YAML files and secret stores.
func decode(text string) (*Key, error) {
	if len(text) > maxFileSize {
		return nil, fmt.Errorf("the file is larger than %d KiB, so it is not a cluster key", maxFileSize>>10)
	}
	text = strings.Join(strings.Fields(text), " ")
	starts := blockStart.FindAllStringSubmatch(text, -1)
	switch {
	case text == "":
		return nil, errors.New("the file is empty")
	case len(starts) == 0:
		return nil, fmt.Errorf("the file is not a cluster key, which is UTF-8 text with the line -----BEGIN %s-----", blockType)
	case starts[0][1] != blockType:
		return nil, fmt.Errorf("the file holds a block of type %s, not %s", starts[0][1], blockType)
	case len(starts) > 1:
		return nil, fmt.Errorf("the file holds %d blocks, and this release of rpcgen reads exactly one key", len(starts))
	}
	_, body, _ := strings.Cut(text, starts[0][0])
	body, _, complete := strings.Cut(body, "-----END "+blockType+"-----")
	if !complete {
		return nil, errors.New("the key is cut short: copy the file again from another node")
	}
	data, err := base64.StdEncoding.DecodeString(strings.ReplaceAll(body, " ", ""))
	if err != nil || len(data) <= checksumSize {
		return nil, errDamaged
	}
	content, sum := data[:len(data)-checksumSize], data[len(data)-checksumSize:]
	switch {
	case !bytes.Equal(sum, checksum(content)):
		return nil, errDamaged
	case content[0] != fileVersion:
		return nil, fmt.Errorf("the key has format version %d, which needs a newer release of rpcgen", content[0])
	case len(content) != 1+seedSize:
		return nil, errDamaged
	}
	return fromSeed([seedSize]byte(content[1:])), nil
}

func checksum(content []byte) []byte {
	sum := sha256.Sum256(content)
	return sum[:checksumSize]
}
