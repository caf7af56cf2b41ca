package keys

import (
	"encoding/base64"
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strings"
)

// A block is one part of a PEM file.
type block struct{ kind, body string }

var (
	marker      = regexp.MustCompile(`-----(BEGIN|END) ([A-Z0-9 ]{1,40})-----`)
	cutMarker   = regexp.MustCompile(`-----B[A-Z0-9 ]*-{0,4}$`)
	errDamaged  = errors.New("the file is damaged: copy it again from where it was made")
	errCutShort = errors.New("the file is cut short: copy it again from where it was made")
)

// splitPEM does without pem.Decode, which refuses the indented and reflowed text
// that comes out of YAML files and secret stores, and skips damaged blocks.
func splitPEM(text string) (blocks []block, _ error) {
	if len(text) > maxFileSize {
		return nil, fmt.Errorf("the file is larger than a key file can be, %d MiB", maxFileSize>>20)
	}
	// Without its zero bytes, the UTF-16 that PowerShell writes and appends is ASCII.
	text = strings.Join(strings.Fields(strings.ReplaceAll(text, "\x00", "")), " ")
	if text == "" {
		return nil, errors.New("the file is empty")
	}
	if cutMarker.MatchString(text) {
		return nil, errCutShort
	}
	for pair := range slices.Chunk(marker.FindAllStringSubmatchIndex(text, -1), 2) {
		begin, end := pair[0], pair[len(pair)-1]
		kind := text[begin[4]:begin[5]]
		if text[begin[2]:begin[3]] != "BEGIN" || text[end[0]:end[1]] != "-----END "+kind+"-----" {
			return nil, errCutShort
		}
		blocks = append(blocks, block{kind, text[begin[1]:end[0]]})
	}
	return blocks, nil
}

func (b block) bytes() ([]byte, error) {
	data, err := base64.StdEncoding.Strict().DecodeString(strings.ReplaceAll(b.body, " ", ""))
	if err != nil {
		return nil, errDamaged
	}
	return data, nil
}
