package process

import "os"

// eagerWriter writes nothing, since any write to a pipe may block.
func eagerWriter(*os.File) func([]byte) int { return func([]byte) int { return 0 } }
