// Package interop tests Corekeep with free5GC's own libraries: openapi makes the calls and carries
// the tokens, and util computes what the phone computes. It holds only tests.
//
//	COREKEEP_BIN=$PWD/../../target/release/corekeep go test ./...
package interop
