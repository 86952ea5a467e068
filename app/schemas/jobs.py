"""Request and response models of jobs."""

from typing import Annotated, Any, Literal

from pydantic import BaseModel

from likelens.app.schemas.fields import Created, doc
from likelens.app.schemas.inputs import Input, Label


class Job(BaseModel):
    """A background job."""

    id: Annotated[str, doc("The job's id.", "5f0c2e9a7b3d4c61e08a92b7")]
    collection: Annotated[str, doc("The collection that it works on.", "photos")]
    kind: Annotated[str, doc("`retrain`, `map`, `import`, `features` or `details`.", "retrain")]
    target: Annotated[
        str | None,
        doc("The lens that it trains or maps, the folder that it imports, or the new features.", "default"),
    ] = None
    state: Annotated[
        Literal["queued", "running", "done", "failed"], doc("`done` and `failed` are final.", "done")
    ]
    progress: Annotated[float, doc("The fraction that is done, from 0 to 1.", 1.0)]
    result: Annotated[
        dict[str, Any] | None,
        doc("Null until the job ends. A failed job's has `error`.", {"went_live": True, "version": 1}),
    ]
    created: Created


class JobList(BaseModel):
    """A list of jobs."""

    items: Annotated[list[Job], doc("The latest jobs, newest first.")]


class Started(BaseModel):
    """A job that was queued."""

    job_id: Annotated[str, doc("Poll `GET /v1/jobs/{id}` with it.", "5f0c2e9a7b3d4c61e08a92b7")]


class LabelOptions(Input):
    """How a file of labels is read."""

    path_column: Annotated[
        Label | None, doc("The labels' column of paths, unless it is `path`, `file` or `image`.", "Datei")
    ] = None
    list_columns: Annotated[
        list[Label] | None,
        doc("Columns whose cells hold lists, besides `keywords` and `tags`.", ["colours"], max_length=100),
    ] = None
    encoding: Annotated[Label | None, doc("That of a CSV file that is not in Unicode.", "windows-1252")] = (
        None
    )


class ImportRequest(LabelOptions):
    """A request to import a folder on the server."""

    folder: Annotated[
        Label, doc("Within one of LIKELENS_IMPORT_ROOTS; if relative, then to the first.", "2024")
    ]
    labels: Annotated[
        Label | None,
        doc(
            "A CSV or .xlsx file there, with a column of paths. Its other columns become metadata.",
            "2024/labels.csv",
        ),
    ] = None
    exclude: Annotated[
        list[Label] | None,
        doc("Glob patterns of files and folders to leave out.", ["drafts"], max_length=100),
    ] = None
    prune: Annotated[bool, doc("Also delete the images of missing files, with their marks.")] = False
    retry: Annotated[bool, doc("Also open unchanged files that were skipped or deleted before.")] = False


class ImportRoot(BaseModel):
    """A folder on the server within which imports are allowed."""

    path: Annotated[str, doc("One of LIKELENS_IMPORT_ROOTS.", "/photos")]
    folders: Annotated[
        list[str], doc("The names of the folders directly in it, up to 200.", ["2023", "2024"])
    ]


class ImportRootList(BaseModel):
    """The folders within which imports are allowed."""

    items: Annotated[list[ImportRoot], doc("A relative `folder` of an import is taken within the first.")]
