package lua

import (
	"errors"
	"fmt"
	"math"

	glua "github.com/yuin/gopher-lua"

	"github.com/rpcgen/rpcgen/internal/reflection"
	"github.com/rpcgen/rpcgen/internal/schema"
)

// valueBytes is roughly what a value takes on its way into a message.
const valueBytes = 64

// A null is what rpc.null holds. It stands for nil where a table cannot hold that.
type null struct{}

func isNull(v glua.LValue) bool {
	held, ok := v.(*glua.LUserData)
	return ok && held.Value == null{}
}

// messages copies between tables and the values of messages.
type messages struct {
	null glua.LValue
	// These metatables let an empty table be passed on as what it was.
	emptyList, unset *glua.LTable
	// fields lets any spelling of a name reach its field.
	fields *glua.LTable
}

func newMessages(l *glua.LState) messages {
	return messages{
		null: &glua.LUserData{Value: null{}, Metatable: glua.LNil}, emptyList: l.NewTable(), unset: l.NewTable(),
		fields: l.SetFuncs(l.NewTable(), map[string]glua.LGFunction{
			"__index": func(l *glua.LState) int { return push(l, l.CheckTable(1).RawGet(fieldKey(l))) },
			"__newindex": func(l *glua.LState) int {
				l.RawSet(l.CheckTable(1), fieldKey(l), l.Get(3))
				return 0
			},
		}),
	}
}

// fieldKey takes a table and a key. It returns the table's own spelling of the key, if it has one.
func fieldKey(l *glua.LState) glua.LValue {
	table := l.CheckTable(1)
	if name, ok := l.Get(2).(glua.LString); ok {
		folded := schema.Fold(string(name))
		for key, _ := table.Next(glua.LNil); key != glua.LNil; key, _ = table.Next(key) {
			if own, ok := key.(glua.LString); ok && schema.Fold(string(own)) == folded {
				return key
			}
		}
	}
	return l.Get(2)
}

// fromLua copies v, so that the chunk may change it while the call waits to start.
func (m messages) fromLua(c converter, v glua.LValue) (reflection.Value, error) {
	if err := c.descend(); err != nil {
		return reflection.Value{}, err
	}
	switch v := v.(type) {
	case glua.LBool:
		if v {
			return reflection.Value{Kind: reflection.True}, nil
		}
		return reflection.Value{Kind: reflection.False}, nil
	case glua.LNumber:
		return reflection.Value{Kind: reflection.Number, Number: float64(v)}, nil
	case glua.LString:
		return reflection.Value{Kind: reflection.String, Text: string(v)}, c.reserve(len(v))
	case *glua.LTable:
		return m.fromTable(c, v)
	}
	if v == glua.LNil || isNull(v) {
		return reflection.Value{}, nil
	}
	return reflection.Value{}, fmt.Errorf("a %s cannot be sent", v.Type())
}

func (m messages) fromTable(c converter, table *glua.LTable) (v reflection.Value, err error) {
	keys, listed := sortedKeys(table)
	count := listed
	switch {
	case len(keys) == 0 && table.Metatable == m.unset:
		v.Kind = reflection.Unset
	case listed == len(keys) && (listed > 0 || table.Metatable == m.emptyList):
		v.Kind = reflection.Array
	default:
		v.Kind, count = reflection.Map, 2*len(keys)
	}
	if err := c.reserve(count * valueBytes); err != nil {
		return v, err
	}
	v.Items = make([]reflection.Value, 0, count)
	add := func(from glua.LValue) {
		if err == nil {
			var item reflection.Value
			item, err = m.fromLua(c, from)
			v.Items = append(v.Items, item)
		}
	}
	for _, key := range keys {
		if v.Kind == reflection.Map {
			add(key)
		}
		add(table.RawGet(key))
	}
	return v, err
}

func (m messages) toLua(c converter, v reflection.Value) (glua.LValue, error) {
	if err := c.descend(); err != nil {
		return nil, err
	}
	switch v.Kind {
	case reflection.Null:
		return m.null, nil
	case reflection.False, reflection.True:
		return glua.LBool(v.Kind == reflection.True), nil
	case reflection.Number:
		return glua.LNumber(v.Number), nil
	case reflection.String:
		return glua.LString(v.Text), nil
	case reflection.Array, reflection.Unset:
		return m.toList(c, v)
	default:
		return m.toTable(c, v)
	}
}

func (m messages) toList(c converter, v reflection.Value) (glua.LValue, error) {
	if len(v.Items) > maxList {
		return nil, errLongList
	}
	list := c.l.CreateTable(len(v.Items), 0)
	if v.Kind == reflection.Unset {
		list.Metatable = m.unset
	} else if len(v.Items) == 0 {
		list.Metatable = m.emptyList
	}
	for i, item := range v.Items {
		value, err := m.toLua(c, item)
		if err != nil {
			return nil, err
		}
		list.RawSetInt(i+1, value)
	}
	return list, nil
}

func (m messages) toTable(c converter, v reflection.Value) (glua.LValue, error) {
	length := 0
	for i := 0; i < len(v.Items); i += 2 {
		length = lengthWith(length, glua.LNumber(v.Items[i].Number))
	}
	if err := c.reserve(length * slotBytes); err != nil {
		return nil, fmt.Errorf("%w, because a map with the key %d takes the room of a list that long", err, length)
	}
	table := c.l.CreateTable(length, len(v.Items)/2)
	if v.Kind == reflection.Message {
		table.Metatable = m.fields
	}
	for i := 0; i < len(v.Items); i += 2 {
		if math.IsNaN(v.Items[i].Number) {
			return nil, errors.New("a table cannot have NaN for a key")
		}
		key, err := m.toLua(c, v.Items[i])
		if err != nil {
			return nil, err
		}
		value, err := m.toLua(c, v.Items[i+1])
		if err != nil {
			return nil, err
		}
		table.RawSet(key, value)
	}
	return table, nil
}
