// Package pb holds the benchmark's schemas as protobuf-go and vtprotobuf
// generate them.
package pb

//go:generate protoc --go_out=paths=source_relative:. --go-vtproto_out=paths=source_relative,features=marshal+unmarshal+size:. schemas.proto
