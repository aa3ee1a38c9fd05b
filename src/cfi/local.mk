# Call frame information.
