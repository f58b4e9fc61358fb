"""What `get_rest_client().secrets` raises."""


class CloudifyClientError(Exception):
    def __init__(self, message, status_code=-1):
        # type: (str, int) -> None
        Exception.__init__(self, "{}: {}".format(status_code, message))
        self.status_code = status_code
