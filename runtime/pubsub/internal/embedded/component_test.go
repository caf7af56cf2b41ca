package embedded

import (
	"context"
	"testing"

	"github.com/rpcgen/rpcgen/runtime/pubsub/internal/protocol"
	"github.com/rpcgen/rpcgen/runtime/rpctest"
)

// Two clients of one name come back to a restarted dispatcher, and the earlier never heard that it was replaced.
func TestTheLaterClientKeepsTheName(t *testing.T) {
	earlier, later := protocol.Hello{Name: "c", Client: 1, Since: 1, Attempt: 2}, protocol.Hello{Name: "c", Client: 2, Since: 2, Attempt: 2}
	for _, hellos := range [][]protocol.Hello{{earlier, later, earlier}, {later, earlier}} {
		node := rpctest.NewNetwork(t).Node("")
		d := Serve(node, Config{Limits: Limits{Components: 1}})
		err := node.Do(t.Context(), func(context.Context) error {
			for i, hello := range hellos {
				c, err := d.admit(&hello, "")
				if err != nil {
					return err
				}
				if admitted := c != nil; admitted == (i == len(hellos)-1) {
					t.Errorf("hello %d of %v: admitted is %v", i, hellos, admitted)
				}
			}
			return nil
		})
		if err != nil {
			t.Error(err)
		}
	}
}
