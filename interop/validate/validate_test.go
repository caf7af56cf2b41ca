package validate_test

import (
	"context"
	"iter"
	"strings"
	"testing"

	"buf.build/go/protovalidate"
	"google.golang.org/protobuf/proto"

	"github.com/rpcgen/rpcgen/interop/validate"
	"github.com/rpcgen/rpcgen/interop/validate/validaterpc"
	"github.com/rpcgen/rpcgen/runtime/rpc"
	"github.com/rpcgen/rpcgen/runtime/rpctest"
)

func validated(context.Context, rpc.CallInfo) rpc.Inspection {
	return rpc.Inspection{Request: func(request any) error {
		if message, ok := request.(proto.Message); ok {
			if err := protovalidate.Validate(message); err != nil {
				return rpc.Errorf(rpc.InvalidArgument, "%w", err)
			}
		}
		return nil
	}}
}

type signup struct{ accounts int32 }

func (s *signup) Add(context.Context, *validate.Account) (*validate.Count, error) {
	s.accounts++
	return &validate.Count{Accounts: s.accounts}, nil
}

func (s *signup) AddAll(_ context.Context, accounts iter.Seq2[*validate.Account, error]) (*validate.Count, error) {
	for _, err := range accounts {
		if err != nil {
			return nil, err
		}
		s.accounts++
	}
	return &validate.Count{Accounts: s.accounts}, nil
}

func TestInvalidRequestsNeverReachTheHandler(t *testing.T) {
	register := func(node *rpc.Node, impl validaterpc.Signup, mode rpc.Mode, _ ...rpc.ServiceOption) *rpc.Export {
		return validaterpc.RegisterSignup(node, impl, mode, rpc.Inspect(validated))
	}
	client := validaterpc.NewSignupClient(rpctest.Serve[validaterpc.Signup](t, register, rpc.OnLoop, new(signup)))
	good, bad := &validate.Account{Email: "ada@example.com"}, &validate.Account{Email: "ada"}

	_, err := client.Add(t.Context(), bad)
	if rpc.CodeOf(err) != rpc.InvalidArgument || !rpc.NotExecuted(err) || !strings.Contains(err.Error(), "email") {
		t.Errorf("a bad request gave %v", err)
	}
	_, err = client.AddAll(t.Context(), func(yield func(*validate.Account, error) bool) {
		_ = yield(good, nil) && yield(bad, nil) && yield(good, nil)
	})
	if rpc.CodeOf(err) != rpc.InvalidArgument {
		t.Errorf("a bad item gave %v", err)
	}
	if count, err := client.Add(t.Context(), good); count.GetAccounts() != 2 {
		t.Errorf("got %v, %v; want the first item and this request", count, err)
	}
}
