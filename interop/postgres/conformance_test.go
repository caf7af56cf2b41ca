package postgres

import (
	"testing"

	"github.com/rpcgen/rpcgen/runtime/durable"
	"github.com/rpcgen/rpcgen/runtime/durable/storetest"
)

func TestConformance(t *testing.T) {
	storetest.Run(t, func(t *testing.T) durable.Store { return open(t, newSchema(t)) })
}
