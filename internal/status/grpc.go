package status

import (
	"reflect"
	"strings"
)

// grpc-go's errors and ours understand each other through reflection, so that the runtime need not link grpc-go.

// A grpcStatus is a google.rpc.Status, as a value of grpc-go's Go type for that.
type grpcStatus struct{ fields reflect.Value }

// readGRPC returns the status of an error that has a GRPCStatus method itself, unless that says OK.
func readGRPC(err error) (_ grpcStatus, ok bool) {
	get := reflect.ValueOf(err).MethodByName("GRPCStatus")
	if !get.IsValid() || !returnsGRPCStatus(get.Type()) {
		return grpcStatus{}, false
	}
	s := grpcStatus{get.Call(nil)[0].MethodByName("Proto").Call(nil)[0].Elem()}
	return s, s.fields.IsValid() && s.code() != OK
}

func returnsGRPCStatus(method reflect.Type) bool {
	if method.NumIn() != 0 || method.NumOut() != 1 || method.Out(0).Kind() != reflect.Pointer {
		return false
	}
	t := method.Out(0).Elem()
	return t.Name() == "Status" && strings.HasPrefix(t.PkgPath(), "google.golang.org/grpc/")
}

func (s grpcStatus) code() Code      { return Code(s.fields.FieldByName("Code").Int()) }
func (s grpcStatus) message() string { return s.fields.FieldByName("Message").String() }

func (s grpcStatus) details() (details []Any) {
	for _, d := range s.fields.FieldByName("Details").Seq2() {
		if !d.IsNil() {
			details = append(details, Any{d.Elem().FieldByName("TypeUrl").String(), d.Elem().FieldByName("Value").Bytes()})
		}
	}
	return details
}

func (s grpcStatus) fill(e *Error) {
	s.fields.FieldByName("Code").SetInt(int64(int32(e.Code)))
	s.fields.FieldByName("Message").SetString(Detail(e))
	list := s.fields.FieldByName("Details")
	for _, d := range Details(e) {
		packed := reflect.New(list.Type().Elem().Elem())
		packed.Elem().FieldByName("TypeUrl").SetString(d.TypeURL)
		packed.Elem().FieldByName("Value").SetBytes(d.Value)
		list.Set(reflect.Append(list, packed))
	}
}

// As lets grpc-go's status.Code and status.FromError read e. They ask for an error with a GRPCStatus method.
func (e *Error) As(target any) bool {
	slot := reflect.ValueOf(target).Elem()
	if slot.Kind() != reflect.Interface || slot.NumMethod() != 1 {
		return false
	}
	get, ok := slot.Type().MethodByName("GRPCStatus")
	if !ok || !returnsGRPCStatus(get.Type) {
		return false
	}
	// Only functions of grpc-go can make a Status, but it is nothing more than a pointer to its message.
	s := reflect.New(get.Type.Out(0).Elem())
	message := s.MethodByName("Proto").Type().Out(0)
	if t := s.Type().Elem(); t.NumField() != 1 || t.Field(0).Type != message {
		return false
	}
	filled := reflect.New(message.Elem())
	grpcStatus{filled.Elem()}.fill(e)
	reflect.NewAt(message, s.UnsafePointer()).Elem().Set(filled)
	slot.Set(s.MethodByName("Err").Call(nil)[0].Elem())
	return true
}
