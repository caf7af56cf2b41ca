package protofile

import (
	"bytes"
	"errors"
	"fmt"
	"go/token"
	"io/fs"
	"path/filepath"
	"regexp"
	"strings"
	"sync"

	"github.com/bufbuild/protocompile"
	"github.com/bufbuild/protocompile/reporter"
	"google.golang.org/protobuf/types/descriptorpb"

	"github.com/rpcgen/rpcgen/idl"
	"github.com/rpcgen/rpcgen/internal/textfile"
)

var laterEdition = regexp.MustCompile(`(?m)^\x{feff}?[ \t]*edition\s*=\s*["'](202[4-9]|20[3-9]\d)["']\s*;`)

var lineEndings = strings.NewReplacer("\r\n", "\n", "\r", "\n")

// A loader finds files for the compiler and collects every fault.
type loader struct {
	Sources

	mu     sync.Mutex
	held   map[string]map[string]*descriptorpb.FileDescriptorProto // by the holder's path, then by name
	places places
	faults idl.Diagnostics
}

// A found file has either its source or, if path holds it in compiled form, its descriptor.
type found struct {
	path       string
	source     []byte
	descriptor *descriptorpb.FileDescriptorProto
}

func (l *loader) FindFileByPath(name string) (protocompile.SearchResult, error) {
	if result, err := builtIn.FindFileByPath(name); err == nil {
		return result, nil
	}
	l.mu.Lock()
	defer l.mu.Unlock()
	file, err := l.find(name)
	if err != nil {
		return protocompile.SearchResult{}, err
	}
	l.places[name] = place{path: file.path, compiled: file.descriptor != nil}
	if file.descriptor == nil {
		return l.loadSource(file.path, file.source)
	}
	for _, imported := range file.descriptor.Dependency {
		if BuiltIn(imported) {
			continue
		}
		if _, err := l.find(imported); err != nil {
			l.faults.Addf(token.Position{Filename: l.places.label(name)}, "%v", err)
		}
	}
	return protocompile.SearchResult{Proto: file.descriptor}, nil
}

func (l *loader) loadSource(path string, source []byte) (protocompile.SearchResult, error) {
	if err := textfile.Check(path, source); err != nil {
		l.faults.Addf(token.Position{}, "%v", err)
		return protocompile.SearchResult{}, reporter.ErrInvalidSource
	}
	// Comments are copied to the output, which must not depend on line endings.
	source = []byte(lineEndings.Replace(string(source)))

	if at := bytes.Index(source, []byte("\n<<<<<<< ")); at >= 0 {
		l.faults.Addf(offsetPosition(path, source, at+1), "unresolved merge conflict: resolve it, then run rpcgen again")
		return protocompile.SearchResult{}, reporter.ErrInvalidSource
	}
	// The compiler would stumble over the newer syntax before it looks at the edition.
	if at := laterEdition.FindSubmatchIndex(source); at != nil {
		l.faults.Addf(offsetPosition(path, source, at[2]-1), `the built-in compiler reads editions up to "2023": use that, or run rpcgen as a plugin of a protoc that reads this one`)
		return protocompile.SearchResult{}, reporter.ErrInvalidSource
	}
	// The compiler would stop at the first import that is missing.
	_, imports := Scan(source)
	for _, imported := range imports {
		if _, err := l.find(imported); err != nil {
			l.faults.Addf(offsetPosition(path, source, bytes.Index(source, []byte(imported))-1), "%v", err)
		}
	}
	return protocompile.SearchResult{Source: bytes.NewReader(source)}, nil
}

func (l *loader) find(name string) (found, error) {
	if !fs.ValidPath(name) || strings.Contains(name, `\`) {
		return found{}, fmt.Errorf(`cannot import %q: write the path from an import root, with forward slashes and without "." or ".."`, name)
	}
	for _, root := range l.Roots {
		if file, err := l.findUnder(root, name); !errors.Is(err, fs.ErrNotExist) {
			return file, err
		}
	}
	if l.Locate != nil {
		path, err := l.Locate(name)
		if err != nil {
			return found{}, err
		}
		if file, err := l.findIn(path, name); !errors.Is(err, fs.ErrNotExist) {
			return file, err
		}
	}
	where := "in the module's dependencies"
	if len(l.Roots) > 0 {
		where = "under " + strings.Join(l.Roots, ", ")
	}
	return found{}, fmt.Errorf("cannot find %q %s: add -I with the folder or descriptor set that holds it, or `go get` the Go package that was generated from it", name, where)
}

func (l *loader) findUnder(root, name string) (found, error) {
	path := filepath.Join(root, filepath.FromSlash(name))
	source, err := l.Read(path)
	if err != nil { // the root may be a descriptor set
		if file, err := l.findIn(root, name); l.held[root] != nil || !errors.Is(err, fs.ErrNotExist) {
			return file, err
		}
	}
	return found{path: path, source: source}, err
}

// findIn looks in a file of descriptors. A folder, which cannot be read, holds none.
func (l *loader) findIn(path, name string) (found, error) {
	if _, known := l.held[path]; !known && path != "" {
		var byName map[string]*descriptorpb.FileDescriptorProto
		if data, err := l.Read(path); err == nil {
			files, err := Descriptors(path, data)
			if err != nil {
				return found{}, err
			}
			byName = map[string]*descriptorpb.FileDescriptorProto{}
			for _, file := range files {
				byName[file.GetName()] = file
			}
		}
		l.held[path] = byName
	}
	if file := l.held[path][name]; file != nil {
		return found{path: path, descriptor: file}, nil
	}
	return found{}, fs.ErrNotExist
}

func (l *loader) report(fault reporter.ErrorWithPos) error {
	l.mu.Lock()
	defer l.mu.Unlock()
	at := fault.GetPosition()
	l.faults.Addf(token.Position{Filename: l.places.label(at.Filename), Line: at.Line, Column: at.Col}, "%v", fault.Unwrap())
	return nil
}

func offsetPosition(path string, source []byte, offset int) token.Position {
	before := source[:max(offset, 0)]
	return token.Position{
		Filename: path,
		Line:     1 + bytes.Count(before, []byte("\n")),
		Column:   len(before) - bytes.LastIndexByte(before, '\n'),
	}
}
