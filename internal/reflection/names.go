package reflection

import (
	"fmt"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/rpcgen/rpcgen/internal/schema"
)

// A NameError says that a name fits nothing, or several things.
type NameError string

func (e NameError) Error() string { return string(e) }

// pick finds the name that was meant: as it is, or else in any letter case and
// without its underscores or its package.
func pick(what, name string, names []string) (int, error) {
	if i := slices.Index(names, name); i >= 0 {
		return i, nil
	}
	var fits []string
	suffix := "." + schema.Fold(name)
	for _, candidate := range names {
		if strings.HasSuffix("."+schema.Fold(candidate), suffix) || strings.HasSuffix("."+schema.Fold(spelledOut(candidate)), suffix) {
			fits = append(fits, candidate)
		}
	}
	switch {
	case len(fits) == 1:
		return slices.Index(names, fits[0]), nil
	case len(fits) > 1:
		return -1, NameError(fmt.Sprintf("the %s %.100q could be any of %s", what, name, listed(fits)))
	}
	return -1, NameError(fmt.Sprintf("no %s %.100q (known: %s)", what, name, listed(names)))
}

var codePoint = regexp.MustCompile(`u[0-9A-F]{4}`)

// spelledOut puts back the letters that schema.Identifier wrote as code points.
func spelledOut(name string) string {
	return codePoint.ReplaceAllStringFunc(name, func(escape string) string {
		r, _ := strconv.ParseUint(escape[1:], 16, 16)
		return string(rune(r))
	})
}

func listed(names []string) string {
	const most = 40
	switch {
	case len(names) == 0:
		return "none"
	case len(names) > most:
		return fmt.Sprintf("%s and %d more", strings.Join(names[:most], ", "), len(names)-most)
	}
	return strings.Join(names, ", ")
}
