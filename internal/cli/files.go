package cli

import (
	"cmp"
	"crypto/x509"
	"errors"
	"io/fs"
	"os"

	"github.com/leasehold-dev/leasehold/internal/util/durable"
	"github.com/leasehold-dev/leasehold/internal/util/textfile"
	"github.com/leasehold-dev/leasehold/lease"
)

// maxSmallFile bounds a secret, a token, a certificate or a lease that is read from a file.
const maxSmallFile = 1 << 20

func readAuthorities(path string) (*x509.CertPool, error) {
	pool, err := textfile.ReadAuthorities(path, maxSmallFile)
	return pool, badFile(err)
}

// readText reads a small text file.
func readText(path string) (string, error) {
	text, err := textfile.ReadText(path, maxSmallFile)
	return text, badFile(err)
}

// readWord reads a file that holds one token or secret. Its errors never show the content.
func readWord(path string) (string, error) {
	word, err := textfile.ReadWord(path, maxSmallFile)
	return word, badFile(err)
}

// readEvidence reads a receipt and a worker proof, and refuses them unless they are well-formed.
func readEvidence(receiptFile, proofFile string) (lease.Evidence, error) {
	receipt, receiptErr := readWord(receiptFile)
	proof, proofErr := readWord(proofFile)
	evidence := lease.Evidence{Receipt: lease.Token(receipt), WorkerProof: lease.Token(proof)}
	return evidence, badFile(cmp.Or(receiptErr, proofErr, evidence.Validate()))
}

// createFile writes a new file, and syncs it and its directory entry to disk. It never replaces a file, and
// leaves none behind if it fails.
func createFile(path string, content []byte, mode fs.FileMode) error {
	file, err := os.OpenFile(path, os.O_WRONLY|os.O_CREATE|os.O_EXCL, mode)
	if errors.Is(err, fs.ErrExist) {
		return withAdvice(badFile(err), "It may be in use, so it is never replaced. Choose another name, or remove it first.")
	} else if err != nil {
		return badFile(err)
	}
	_, err = file.Write(content)
	err = cmp.Or(err, file.Sync(), file.Close(), durable.SyncName(path))
	if err != nil {
		_ = os.Remove(path)
	}
	return badFile(err)
}
