"""What every layer needs: errors, whole files, progress, the device and memory."""
