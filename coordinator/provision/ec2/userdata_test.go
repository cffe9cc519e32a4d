package ec2

import (
	"bytes"
	"compress/gzip"
	"encoding/base64"
	"encoding/json"
	"errors"
	"io"
	"math/rand/v2"
	"mime"
	"mime/multipart"
	"net/mail"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/leasehold-dev/leasehold/coordinator/provision"
	"github.com/leasehold-dev/leasehold/internal/testing/launchtest"
	"github.com/leasehold-dev/leasehold/lease"
)

const startScript = "#!/bin/sh\nrun-the-job\n"

func encode(text string) string { return base64.StdEncoding.EncodeToString([]byte(text)) }

// partsOf returns the bodies of user data's MIME parts by their media type.
func partsOf(t *testing.T, userData string) map[string]string {
	t.Helper()
	data, err := base64.StdEncoding.DecodeString(userData)
	require.NoError(t, err)
	require.LessOrEqual(t, len(data), maxUserDataBytes)
	var doc io.Reader
	doc, err = gzip.NewReader(bytes.NewReader(data))
	if err != nil {
		doc = bytes.NewReader(data)
	}
	message, err := mail.ReadMessage(doc)
	require.NoError(t, err)
	_, params, err := mime.ParseMediaType(message.Header.Get("Content-Type"))
	require.NoError(t, err)
	parts, reader := map[string]string{}, multipart.NewReader(message.Body, params["boundary"])
	for {
		part, err := reader.NextPart()
		if errors.Is(err, io.EOF) {
			return parts
		}
		require.NoError(t, err)
		body, err := io.ReadAll(part)
		require.NoError(t, err)
		mediaType, _, _ := strings.Cut(part.Header.Get("Content-Type"), ";")
		parts[mediaType] = string(body)
	}
}

func TestTheBootHookWritesValuesAsData(t *testing.T) {
	const value = "'; $(exit 1) \x00\xff\n"
	launch, dir := launchtest.NewLaunch(), t.TempDir()
	launch.Params = lease.TextValues(map[string]string{"ref": "'; exit 1"})
	launch.Secrets = provision.Secrets{"key": provision.NewSecret(value)}
	data, err := userDataOf(launch, "")
	require.NoError(t, err)
	hook := strings.ReplaceAll(partsOf(t, data)["text/cloud-boothook"], guestDir, dir)
	require.NoError(t, exec.CommandContext(t.Context(), "sh", "-c", hook).Run())

	secret, secretErr := os.ReadFile(filepath.Join(dir, "secrets", "key"))
	info, statErr := os.Stat(filepath.Join(dir, "secrets", "key"))
	description, descriptionErr := os.ReadFile(filepath.Join(dir, "launch.json"))
	var received provision.Launch
	require.NoError(t, errors.Join(secretErr, statErr, descriptionErr, json.Unmarshal(description, &received)))
	require.Equal(t, value, string(secret))
	require.EqualValues(t, 0o600, info.Mode().Perm())
	launch.Secrets = nil
	require.Equal(t, launch, received)
}

func TestTheTemplatesUserDataIsKeptOrTheLaunchFails(t *testing.T) {
	launch := launchtest.NewLaunch()
	data, err := userDataOf(launch, encode("<powershell>"))
	require.NoError(t, err)
	require.Empty(t, data)

	launch.Secrets = provision.Secrets{"key": provision.NewSecret("hunter2")}
	_, err = userDataOf(launch, encode("<powershell>"))
	require.ErrorContains(t, err, "cloud-init")
	_, err = userDataOf(launch, encode(startScript+noise(2*maxUserDataBytes)))
	require.ErrorContains(t, err, "limit of 16384")

	const body = "--b\n\n#cloud-config\n--b--\n"
	data, err = userDataOf(launch, encode("Content-Type: multipart/mixed; boundary=b\n\n"+body))
	require.NoError(t, err)
	require.Equal(t, body, partsOf(t, data)["multipart/mixed"])

	zipped := gzipped(t, startScript)
	data, err = userDataOf(launch, encode(zipped))
	require.NoError(t, err)
	require.Equal(t, encode(zipped), partsOf(t, data)["application/x-gzip"])
}

func gzipped(t *testing.T, text string) string {
	t.Helper()
	var zipped bytes.Buffer
	writer := gzip.NewWriter(&zipped)
	_, err := io.WriteString(writer, text)
	require.NoError(t, errors.Join(err, writer.Close()))
	return zipped.String()
}

// noise returns text that compresses as badly as a key does. It is the same for the same length.
func noise(length int) string {
	data := make([]byte, length)
	_, _ = rand.NewChaCha8([32]byte{byte(length), byte(length >> 8)}).Read(data)
	return base64.StdEncoding.EncodeToString(data)[:length]
}

func TestLargeUserDataLeavesRoomForAParam(t *testing.T) {
	launch := launchtest.NewLaunch()
	launch.Params = lease.TextValues(map[string]string{"ref": "main"})
	const header = "Content-Type: multipart/mixed; boundary=b\nMIME-Version: 1.0\n\n"
	script := startScript + noise(13<<10)
	body := "--b\n\n" + script + strings.Repeat("\necho one more step", 3000) + "\n--b--\n"
	for name, c := range map[string]struct{ template, mediaType, part string }{
		"a script":            {script, "text/plain", encode(script)},
		"a gzipped script":    {gzipped(t, script), "application/x-gzip", encode(gzipped(t, script))},
		"a gzipped multipart": {gzipped(t, header+body), "multipart/mixed", body},
	} {
		t.Run(name, func(t *testing.T) {
			data, err := userDataOf(launch, encode(c.template))
			require.NoError(t, err)
			parts := partsOf(t, data)
			require.Equal(t, c.part, parts[c.mediaType])
			require.Contains(t, parts["text/cloud-boothook"], "launch.json")
			again, err := userDataOf(launch, encode(c.template))
			require.NoError(t, err)
			require.Equal(t, data, again)
		})
	}
	_, err := userDataOf(launch, encode(gzipped(t, header+strings.Repeat("#", maxUnzippedBytes))))
	require.ErrorContains(t, err, "unzips to more than")
}

func TestHintsGiveWayWhenTheUserDataIsFull(t *testing.T) {
	launch := launchtest.NewLaunch()
	launch.Params = lease.TextValues(map[string]string{"ref": "main"})
	template := encode(startScript + noise(11<<10))
	without, err := userDataOf(launch, template)
	require.NoError(t, err)

	launch.Hints = lease.TextValues(map[string]string{"size": "large"})
	with, err := userDataOf(launch, template)
	require.NoError(t, err)
	require.NotEqual(t, without, with)

	launch.Hints = lease.TextValues(map[string]string{"size": noise(12 << 10)})
	with, err = userDataOf(launch, template)
	require.NoError(t, err)
	require.Equal(t, without, with)
}
