package ec2

import (
	"bytes"
	"compress/gzip"
	"encoding/base64"
	"encoding/json"
	"errors"
	"io"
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
	"github.com/leasehold-dev/leasehold/coordinator/provision/internal/provisiontest"
	"github.com/leasehold-dev/leasehold/lease"
)

const startScript = "#!/bin/sh\nrun-the-job\n"

func encode(text string) string { return base64.StdEncoding.EncodeToString([]byte(text)) }

// partsOf returns the bodies of user data's MIME parts by their media type.
func partsOf(t *testing.T, userData string) map[string]string {
	t.Helper()
	message, err := mail.ReadMessage(base64.NewDecoder(base64.StdEncoding, strings.NewReader(userData)))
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
	launch, dir := provisiontest.NewLaunch(), t.TempDir()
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
	launch := provisiontest.NewLaunch()
	data, err := userDataOf(launch, encode("<powershell>"))
	require.NoError(t, err)
	require.Empty(t, data)

	launch.Secrets = provision.Secrets{"key": provision.NewSecret("hunter2")}
	_, err = userDataOf(launch, encode("<powershell>"))
	require.ErrorContains(t, err, "cloud-init")
	_, err = userDataOf(launch, encode(startScript+strings.Repeat("#", maxUserDataBytes)))
	require.ErrorContains(t, err, "limit of 16384")

	const body = "--b\n\n#cloud-config\n--b--\n"
	data, err = userDataOf(launch, encode("Content-Type: multipart/mixed; boundary=b\n\n"+body))
	require.NoError(t, err)
	require.Equal(t, body, partsOf(t, data)["multipart/mixed"])

	var zipped bytes.Buffer
	writer := gzip.NewWriter(&zipped)
	_, err = io.WriteString(writer, startScript)
	require.NoError(t, errors.Join(err, writer.Close()))
	data, err = userDataOf(launch, encode(zipped.String()))
	require.NoError(t, err)
	require.Equal(t, encode(zipped.String()), partsOf(t, data)["application/x-gzip"])
}
