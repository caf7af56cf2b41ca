// Package foreign sends what it cannot tag: types with hidden state, any, causes, and the
// structs of other packages under directives.
package foreign

import (
	"context"
	"database/sql"
	"encoding/json"
	"errors"
	"go/token"
	"io/fs"
	"net/http"
	"net/mail"
	"time"

	"github.com/rpcgen/rpcgen/testdata/golden/foreign/units"
)

//rpcgen:field http.Cookie.Raw -
//rpcgen:field http.Cookie.Value content,critical
//rpcgen:field database/sql.NamedArg.Name ,optional
//rpcgen:convert zoneName loadZone
//rpcgen:convert addressParts addressOf
//rpcgen:convert tokenWords tokenOf

//rpcgen:message
type Hidden struct {
	Own     Secret
	Amount  units.Amount
	Weight  *units.Weight
	Ticks   map[string]units.Ticks
	Invoice units.Invoice
	Sealed  []units.Sealed
}

// A Secret has nothing but hidden state.
type Secret struct{ word string }

func NewSecret(word string) Secret { return Secret{word} }

func (s Secret) MarshalJSON() ([]byte, error)     { return json.Marshal(s.word) }
func (s *Secret) UnmarshalJSON(data []byte) error { return json.Unmarshal(data, &s.word) }

//rpcgen:message
type Document struct {
	Fields map[string]any
	Items  []any
	Pages  []Page
	Arg    sql.NamedArg
	Pair   [2]Value
}

type Page struct{ Notes map[int][]any }

type Value any

//rpcgen:message
type Directed struct {
	Cookie    http.Cookie
	Zone      *time.Location
	Zones     []*time.Location
	From      mail.Address
	To        []*mail.Address
	Operators [2]token.Token
}

//rpcgen:message
type Zone = *time.Location

//rpcgen:message
type Cookie = http.Cookie

func zoneName(zone *time.Location) (string, error) { return zone.String(), nil }
func loadZone(name string) (*time.Location, error) { return time.LoadLocation(name) }

type parts struct{ Name, User, Host string }

var ErrNoHost = errors.New("no host")

func addressParts(a mail.Address) (parts, error) {
	for i := range a.Address {
		if a.Address[i] == '@' {
			return parts{a.Name, a.Address[:i], a.Address[i+1:]}, nil
		}
	}
	return parts{}, ErrNoHost
}

func addressOf(p parts) (mail.Address, error) {
	return mail.Address{Name: p.Name, Address: p.User + "@" + p.Host}, nil
}

// tokenWords gives nothing for ADD, which must still differ from the zero value.
func tokenWords(t token.Token) ([]string, error) {
	if t == token.ADD {
		return nil, nil
	}
	return []string{t.String()}, nil
}

func tokenOf(words []string) (token.Token, error) {
	if len(words) == 0 {
		return token.ADD, nil
	}
	return token.Lookup(words[0]), nil
}

//rpcgen:error
var ErrFull = errors.New("full")

//rpcgen:error
//rpcgen:message
type StepError struct {
	Step string
	Err  error
}

func (e *StepError) Error() string { return e.Step }
func (e *StepError) Unwrap() error { return e.Err }

//rpcgen:error
type Errors []error

func (e Errors) Error() string   { return "several" }
func (e Errors) Unwrap() []error { return e }

// A BatchError does not unwrap.
//
//rpcgen:error
type BatchError struct{ Rows []RowFailure }

type RowFailure struct {
	Row int
	Err error
}

func (e *BatchError) Error() string { return "batch" }

//rpcgen:error
type PathError = fs.PathError

//rpcgen:service
type Runner interface {
	Run(ctx context.Context, args ...any) error
}
